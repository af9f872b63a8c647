"""What an encoder is trained with when there is no decoder."""
