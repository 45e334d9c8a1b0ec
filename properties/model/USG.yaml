class: recbole_poi.models.general.usg:USG
summary: user-based, social and geographical scores, blended (Ye et al. 2011)

alpha: 0.1
beta: 0.1
eta: 0.05

search_space:
  alpha: {low: 0.0, high: 0.5}
  beta: {low: 0.0, high: 0.5}
