/* Adds up `count` values into the first. Returns 0, or 3 if there is only one value. */
int toy_sum(int *values, int count);
/* Prints an error, and returns nothing to show for it. */
void toy_connect(void);
