#include "app/tui/keys.h"

#include "app/tui/screen.h"

#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <wchar.h>

#define CONTROL(letter) ((letter) - '@')
#define KEY_OLD_MOUSE (KEY_MAX - 1)
#define KEY_SGR_MOUSE (KEY_MAX - 2)
#define MOUSE_MODIFIERS 0x1c
#define SIZE_CHECK_MS 1000
#define REPORT_TIMEOUT_MS 100

struct key_name {
	wint_t code;
	const char *name;
};

static const struct key_name special_keys[] = {
	{ KEY_UP, "Up" },
	{ KEY_DOWN, "Down" },
	{ KEY_LEFT, "Left" },
	{ KEY_RIGHT, "Right" },
	{ KEY_PPAGE, "PgUp" },
	{ KEY_NPAGE, "PgDn" },
	{ KEY_HOME, "Home" },
	{ KEY_END, "End" },
	{ KEY_ENTER, "Enter" },
	{ KEY_DC, "Delete" },
	{ KEY_BTAB, "Shift-Tab" },
	{ KEY_F(1), "F1" },
	{ KEY_RESIZE, "Resize" },
	{ KEY_BACKSPACE, "Backspace" },
	{ 0 },
};

static const struct key_name named_characters[] = {
	{ '\r', "Enter" }, { '\n', "Enter" },     { '\t', "Tab" },       { '\033', "Esc" },
	{ ' ', "Space" },  { '\b', "Backspace" }, { 0x7f, "Backspace" }, { 0 },
};

static void set_name(struct key *key, const char *name)
{
	snprintf(key->name, sizeof key->name, "%s", name);
}

static void look_up(const struct key_name *names, wint_t code, struct key *key)
{
	for (; names->name; names++)
		if (names->code == code)
			set_name(key, names->name);
}

// curses loses some of the mouse's reports when several come at once, so they are read here.
void keys_init(void)
{
	define_key(NULL, KEY_MOUSE);
	define_key("\033[M", KEY_OLD_MOUSE);
	define_key("\033[<", KEY_SGR_MOUSE);
}

// xterm's old reports have a byte each for the button, column and row. Those of its SGR mode have
// decimal numbers, and end with M for a press.
static void read_mouse(bool is_sgr, struct key *key)
{
	int fields[3] = { 0 }, byte = 'M';
	timeout(REPORT_TIMEOUT_MS);
	for (size_t i = 0; i < TW_COUNT(fields); i++) {
		if (!is_sgr)
			fields[i] = getch() - ' ';
		while (is_sgr && (byte = getch()) >= '0' && byte <= '9')
			fields[i] = TW_MIN(fields[i] * 10 + byte - '0', INT16_MAX);
	}
	int button = byte == 'M' ? fields[0] & ~MOUSE_MODIFIERS : -1;
	key->x = fields[1] - 1;
	key->y = fields[2] - 1;
	set_name(key, button == 0    ? "Click"
		      : button == 64 ? "WheelUp"
		      : button == 65 ? "WheelDown"
				     : "");
}

static void read_character(wint_t code, struct key *key)
{
	char bytes[MB_LEN_MAX];
	size_t size =
		code < ' ' || code == 0x7f ? 0 : wcrtomb(bytes, (wchar_t)code, &(mbstate_t){ 0 });
	if (size < sizeof key->text)
		memcpy(key->text, bytes, size);
	if (code < ' ')
		snprintf(key->name, sizeof key->name, "Ctrl-%c", (char)('@' + code));
	else
		set_name(key, key->text);
	look_up(named_characters, code, key);
	if (code == CONTROL('Z'))
		kill(0, SIGTSTP);
	if (code == CONTROL('L'))
		clearok(curscr, true);
	if (code == CONTROL('Z') || code == CONTROL('L'))
		set_name(key, "Resize");
}

// ncurses misses a change of size that comes while it starts, or just before it waits.
static bool has_missed_resize(void)
{
	struct winsize size;
	return !getenv("LINES") && !getenv("COLUMNS") &&
	       !ioctl(screen_input(), TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
	       is_term_resized(size.ws_row, size.ws_col) &&
	       resizeterm(size.ws_row, size.ws_col) == OK;
}

bool key_read(int timeout_ms, struct key *out)
{
	wint_t code;
	for (*out = (struct key){ 0 }; !*out->name;) {
		timeout(timeout_ms == KEYS_WAIT ? SIZE_CHECK_MS : timeout_ms);
		int kind = get_wch(&code);
		struct pollfd input = { .fd = screen_input() };
		if (kind == ERR && poll(&input, 1, 0) <= 0) {
			if (timeout_ms != KEYS_WAIT)
				return false;
			set_name(out, has_missed_resize() ? "Resize" : "");
			continue;
		}
		if (kind == ERR)
			set_name(out, "Hangup");
		else if (kind == OK)
			read_character(code, out);
		else if (code == KEY_OLD_MOUSE || code == KEY_SGR_MOUSE)
			read_mouse(code == KEY_SGR_MOUSE, out);
		else
			look_up(special_keys, code, out);
	}
	return true;
}

bool key_take(key_queue *queue, int timeout_ms, struct key *out)
{
	if (!queue->count)
		return key_read(timeout_ms, out);
	*out = queue->items[0];
	memmove(queue->items, queue->items + 1, --queue->count * sizeof *out);
	return true;
}
