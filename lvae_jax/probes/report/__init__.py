"""The report of `lvae probe`: one HTML file, the same figures as JSON, and plots."""
