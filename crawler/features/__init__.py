"""The optional parts, each in a folder that the core does not know. crawler/feature_list.py names them."""
