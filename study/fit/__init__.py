"""From one table to one bundle: the bodies of `certify` and `regress`."""
