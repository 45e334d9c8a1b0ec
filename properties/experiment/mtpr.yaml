# `recbole-poi reproduce mtpr`. docs/grids.md explains the keys.
title: "MTPR (Xia et al., Applied Sciences 10(19):6664, 2020)"
dataset: foursquare
properties:
  tasks: [future]
  topk: [5, 10, 15, 20]
  metrics: [precision, pooledrecall, pooledf1]
  seeds: [1, 2, 3]
quick: {seeds: [1]}
claims: mtpr

parts:
  baselines:
    title: Against the baselines (Tables 6 and 7)
    show: table
    models: [MTPR, PRME, POI2Vec, GeoIE, Geo-ALM]
  ablations:
    title: Ablations (Tables 3 and 4)
    show: table
    models: [MTPR, MTPR-NoGeo, MTPR-NoGen]
    reference: MTPR
  recipe:
    title: Ablations under the paper's own recipe
    show: table
    models: [MTPR-Paper, MTPR-Paper-NoGeo, MTPR-Paper-NoGen]
    reference: MTPR-Paper
    training: {stopping_step: 3}  # validation peaks early, and only falls after it
  # The paper's grids can't be read from its text, so both are ours.
  sizes:
    title: Embedding by hidden size (Figures 4 and 5)
    show: grid
    models: [MTPR]
    metric: precision@10
    grid: {embedding_size: [100, 200, 300, 400], hidden_size: [50, 100, 200]}
    quick:
      grid: {embedding_size: [100, 300], hidden_size: [50, 100]}
  weights:
    title: The weights of the losses (Figure 6)
    show: grid
    models: [MTPR]
    metric: pooledf1@10
    grid:
      alpha: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
      beta: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
    grid_sum_up_to: 1
    quick:
      grid: {alpha: [0, 0.5, 1], beta: [0, 0.3]}
  convergence:
    title: Losses by batch, under the paper's own recipe (Figure 7)
    show: losses
    models: [MTPR-Paper]
    training: {epochs: 20, stopping_step: 0, log_batches: true}
  cases:
    title: Four users' lists (Table 5)
    show: cases
    models: [MTPR]
    one_seed: true

# The paper's means, at k = 5, 10, 15 and 20.
published:
  foursquare:
    PRME:       {precision: [.036, .034, .052, .064], pooledrecall: [.025, .047, .108, .180], pooledf1: [.029, .039, .070, .094]}
    POI2Vec:    {precision: [.121, .123, .093, .078], pooledrecall: [.084, .173, .195, .213], pooledf1: [.099, .143, .125, .114]}
    GeoIE:      {precision: [.138, .120, .101, .088], pooledrecall: [.099, .165, .203, .224], pooledf1: [.115, .138, .134, .126]}
    Geo-ALM:    {precision: [.189, .152, .124, .101], pooledrecall: [.143, .192, .243, .274], pooledf1: [.163, .170, .164, .148]}
    MTPR-NoGeo: {precision: [.152, .113, .092, .079], pooledrecall: [.105, .156, .192, .219], pooledf1: [.124, .131, .125, .116]}
    MTPR-NoGen: {precision: [.219, .157, .126, .106], pooledrecall: [.152, .217, .261, .292], pooledf1: [.179, .182, .169, .155]}
    MTPR:       {precision: [.232, .166, .132, .111], pooledrecall: [.161, .229, .274, .307], pooledf1: [.190, .192, .178, .163]}
  gowalla:
    # As printed. PRME's precision@20 must be .040, and its F1 then .060.
    PRME:       {precision: [.053, .044, .030, .400], pooledrecall: [.045, .073, .079, .122], pooledf1: [.048, .054, .043, .186]}
    POI2Vec:    {precision: [.098, .082, .060, .053], pooledrecall: [.082, .140, .143, .170], pooledf1: [.089, .103, .084, .080]}
    GeoIE:      {precision: [.115, .090, .066, .062], pooledrecall: [.098, .138, .161, .215], pooledf1: [.105, .108, .093, .096]}
    Geo-ALM:    {precision: [.123, .099, .079, .065], pooledrecall: [.111, .148, .173, .220], pooledf1: [.117, .119, .108, .100]}
    MTPR-NoGeo: {precision: [.071, .050, .040, .034], pooledrecall: [.058, .081, .097, .110], pooledf1: [.064, .062, .057, .051]}
    MTPR-NoGen: {precision: [.120, .083, .065, .054], pooledrecall: [.098, .136, .160, .177], pooledf1: [.108, .103, .093, .083]}
    MTPR:       {precision: [.153, .106, .082, .068], pooledrecall: [.125, .172, .201, .222], pooledf1: [.138, .131, .117, .104]}
