"""The operator hosts and checks a site's nodes here, and starts and stops its trials."""
