#include "app/tui/tui.h"
struct tw_error *tui_run(struct options *o, int *s){(void)o;(void)s;return 0;}
