"""One module for each way of keeping a dataset on disk; `catalogue` names them."""
