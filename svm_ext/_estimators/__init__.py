"""What users call: parameters, validation, fitted attributes and pickles."""
