# RecBole's models. A file of the same name in model/ changes one's defaults or its class.
general: [ADMMSLIM, AsymKNN, BPR, CDAE, ConvNCF, DGCF, DiffRec, DMF, EASE, ENMF, FISM, GCMC, ItemKNN, LightGCN, LINE,
  MacridVAE, MultiDAE, MultiVAE, NAIS, NCEPLRec, NeuMF, NGCF, NNCF, Pop, Random, SGL, SimpleX, SLIMElastic, SpectralCF]
sequential: [BERT4Rec, Caser, CORE, DIEN, DIN, FDSA, FEARec, FOSSIL, FPMC, GCSAN, GRU4Rec, GRU4RecCPR, GRU4RecF, HGN, HRM, LightSANs, NARM,
  NextItNet, NPE, RepeatNet, SASRec, SASRecCPR, SASRecF, SHAN, SINE, SRGNN, STAMP, TransRec]
aliases: {BPRMF: BPR}
refused:
  - models: [GRU4RecKG, KSR]
    reason: it needs a knowledge graph
