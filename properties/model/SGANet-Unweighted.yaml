variant_of: SGANet
summary: SGANet with every POI weighing the same in the loss

weighted_loss: false
