"""The scores of `lvae meaning`: whether one vector carries meaning and gives its sentence back."""
