"""The report, the atlas and the review page, on one player."""
