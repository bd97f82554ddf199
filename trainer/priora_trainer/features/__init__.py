"""Tags as matrices and as priors."""
