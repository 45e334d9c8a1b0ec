# RecBole's models. Each starts from RecBole's own defaults, which a file of the same name in model/ may change.
general: [AsymKNN, BPR, CDAE, ConvNCF, DiffRec, DMF, FISM, LINE, NAIS, NCEPLRec, NNCF, Random, SGL, SimpleX]
sequential: [BERT4Rec, Caser, CORE, FDSA, FOSSIL, FPMC, GCSAN, GRU4RecCPR, GRU4RecF, HGN, HRM, LightSANs, NextItNet, NPE,
  RepeatNet, SASRecCPR, SASRecF, SINE, SRGNN, STAMP, TransRec]

# Subclassed in these modules of recbole_poi.models.recbole.
adapted:
  general: [ADMMSLIM, DGCF, EASE, ENMF, GCMC, ItemKNN, LightGCN, MacridVAE, MultiDAE, MultiVAE, NeuMF, NGCF, Pop,
    SLIMElastic, SpectralCF]
  sequential: [DIN, GRU4Rec, NARM, SASRec, SHAN]

# These score by the history alone, so they answer users without training data too.
without_user_id: [BERT4Rec, CORE, FDSA, GCSAN, GRU4Rec, GRU4RecCPR, GRU4RecF, LightSANs, NARM, NextItNet, RepeatNet, SASRec,
  SASRecCPR, SASRecF, SINE, SRGNN, STAMP]

aliases: {BPRMF: BPR}

# RecBole's defaults name a column of MovieLens.
defaults:
  FDSA: {selected_features: [category]}
  GRU4RecF: {selected_features: [category]}
  SASRecF: {selected_features: [category]}

refused:
  - models: [NCL, RaCT, RecVAE, S3Rec]
    reason: it trains in stages, through a trainer of its own that is tied to RecBole's evaluation
  - models: [FEARec]
    reason: it reads a stored copy of every history prefix, and histories here are slices of one array
  - models: [DIEN]
    reason: it needs a history of sampled negatives, even to score
  - models: [LDiffRec]
    reason: it needs a pickle of pretrained item embeddings
  - models: [GRU4RecKG, KSR, CFKG, CKE, KGAT, KGCN, KGIN, KGNNLS, KTUP, MCCLK, MKR, RippleNet]
    reason: it needs a knowledge graph
  - models: [AFM, AutoInt, DCN, DCNV2, DeepFM, DSSM, EulerNet, FFM, FiGNN, FM, FNN, FwFM, KD_DAGFM, LR, NFM, PNN, WideDeep,
      xDeepFM, LightGBM, XGBoost]
    reason: it predicts labels for given rows, and only general and sequential models rank the catalogue here
