"""`gossan view`: a release on the shared map, served to this computer alone."""
