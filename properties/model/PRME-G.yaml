variant_of: PRME
summary: PRME weighted by the distance from the last check-in (Feng et al. 2015)

distance_exponent: 0.25
