"""Image pairs with pixels known to correspond: what descriptors are trained and scored on."""
