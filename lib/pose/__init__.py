"""From tracked points to features: skeleton, cleaning, resampling."""
