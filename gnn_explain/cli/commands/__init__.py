"""One module for each command, holding a function named as the module.

They import the library inside that function, so that help is instant.
"""
