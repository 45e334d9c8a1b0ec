embedding_size: 16
hidden_size: 16
MAX_ITEM_LIST_LENGTH: 10
