"""A site's folder holds its inventory, keys, bundles, labels and the record of its trials."""
