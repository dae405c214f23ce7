#include "app/tui/keys.h"

#include "app/tui/screen.h"

#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <wchar.h>

#define CONTROL(letter) ((letter) - '@')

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

static void read_mouse(struct key *key)
{
	MEVENT event;
	if (getmouse(&event) != OK)
		return;
	key->x = event.x;
	key->y = event.y;
	set_name(key, event.bstate & BUTTON1_PRESSED   ? "Click"
		      : event.bstate & BUTTON4_PRESSED ? "WheelUp"
		      : event.bstate & BUTTON5_PRESSED ? "WheelDown"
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

bool key_read(int timeout_ms, struct key *out)
{
	wint_t code;
	timeout(timeout_ms);
	for (*out = (struct key){ 0 }; !*out->name;) {
		int kind = get_wch(&code);
		struct pollfd input = { .fd = screen_input() };
		if (kind == ERR && poll(&input, 1, 0) <= 0)
			return false;
		if (kind == ERR)
			set_name(out, "Hangup");
		else if (kind == OK)
			read_character(code, out);
		else if (code == KEY_MOUSE)
			read_mouse(out);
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
