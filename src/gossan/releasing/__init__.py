"""Turn a staged build into a release, and look after the releases that there are."""
