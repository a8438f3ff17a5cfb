"""Import labelled data, and divide it between training and the holdout."""
