"""Public models, in the forms that Kernwright and its peers take."""
