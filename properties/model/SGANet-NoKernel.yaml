variant_of: SGANet
summary: SGANet without the Gaussian kernel on POI pairs

use_kernel: false
