# RecBole's model.
