"""From a lab's own pose and label files to a data set: which animal, which frames, which behaviours."""
