# RecBole's model. It has no settings.
