hidden_size: 16
inner_size: 16
MAX_ITEM_LIST_LENGTH: 10
