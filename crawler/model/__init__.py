"""The values that the other folders pass around: requests, responses, records and URLs."""
