variant_of: SGANet
summary: SGANet with the whole history as one window

use_regions: false
