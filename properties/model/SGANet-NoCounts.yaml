variant_of: SGANet
summary: SGANet without the softmax over visit counts

use_counts: false
