variant_of: MTPR
summary: MTPR without the discriminator

use_discriminator: false
