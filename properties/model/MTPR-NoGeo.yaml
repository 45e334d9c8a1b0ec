variant_of: MTPR
summary: MTPR without the location LSTM, head and loss

use_geography: false
