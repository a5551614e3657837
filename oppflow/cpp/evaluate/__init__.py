"""Running syntax. These modules call each other, as the constructs of C++ nest in each other."""
