/* How CANN 8.5's runtime announces a device: only to a collector that has subscribed by then. */
static void (*subscriber)(void);

void profRegDeviceStateCallback(void (*callback)(void)) { subscriber = callback; }

int aclrtSetDevice(int device) {
    if (subscriber) subscriber();
    return 0;
}

int aclrtCreateContext(void **context, int device) {
    if (subscriber) subscriber();
    return 0;
}

int aclrtSynchronizeDevice(void) { return 0; }
