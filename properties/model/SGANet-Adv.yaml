variant_of: SGANet
class: recbole_poi.models.general.sganet_adv:SGANetAdv
summary: SGANet against a discriminator of check-in vectors (our variant)

discriminator_size: 32
adversarial_weight: 1.0
