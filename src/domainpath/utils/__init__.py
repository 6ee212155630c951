"""Array helpers, sampling, scaling and parameter validation, shared by all layers."""
