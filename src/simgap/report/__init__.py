"""From saved results to figures and one HTML page. Nothing here computes a score."""
