passes: 3
