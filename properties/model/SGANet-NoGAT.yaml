variant_of: SGANet
summary: SGANet with plain means in place of graph attention

use_gat: false
