"""Arrays in, estimates out: IoU, AP, intervals and gaps."""
