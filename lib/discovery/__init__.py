"""Find kinds of social behaviour without labels, after Social-Seq (Chen et al. 2025), in two dimensions."""
