"""What every floor needs: errors, notices, settings and folders. Imports no JAX."""
