epochs: 100
