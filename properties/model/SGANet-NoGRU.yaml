variant_of: SGANet
summary: SGANet with the mean of the windows in place of the GRU

use_gru: false
