"""From labels and predictions to the numbers of a paper: what each animal did, and how far the model can be trusted."""
