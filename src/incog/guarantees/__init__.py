"""The privacy models, as tests on classes."""
