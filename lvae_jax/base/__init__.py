"""What every package needs: errors, notices, settings and folders. Imports no JAX."""
