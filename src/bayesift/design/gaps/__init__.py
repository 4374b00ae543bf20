"""Missing predictors: where they are, and what the other predictors say of them."""
