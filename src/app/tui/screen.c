#include "app/tui/screen.h"

#include "app/cli/escape.h"
#include "app/cli/output.h"
#include "app/prompt/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

#define TAB_COLUMNS 4
#define ESCAPE_DELAY_MS 25
#define MOUSE_OFF "\033[?1006;1000l"

// curses has one screen, so this does too.
static struct {
	SCREEN *terminal;
	FILE *input;
	bool is_utf8;
	attr_t attributes[PAPER_COUNT][INK_COUNT];
} screen;

const char *glyph(enum glyph which)
{
	static const char *const glyphs[GLYPH_COUNT][2] = {
		[GLYPH_RULE] = { "-", "─" },
		[GLYPH_WALL] = { "|", "│" },
		[GLYPH_GUIDE] = { "| ", "│ " },
		[GLYPH_CURRENT] = { ">", "▶" },
		[GLYPH_CALLER] = { "-", "▷" },
		[GLYPH_BREAKPOINT] = { "*", "●" },
		[GLYPH_DISABLED] = { "o", "○" },
		[GLYPH_BACK] = { "<", "◀" },
		[GLYPH_ON] = { ">", "▶" },
		[GLYPH_MORE] = { "...", "…" },
		[GLYPH_LEADS_TO] = { "->", "→" },
		[GLYPH_FULL] = { "#", "█" },
		[GLYPH_EMPTY] = { ".", "░" },
		[GLYPH_LEVEL] = { "_", "▁" },
		{ "_", "▂" },
		{ ".", "▃" },
		{ ".", "▄" },
		{ "-", "▅" },
		{ "-", "▆" },
		{ "=", "▇" },
	};
	return glyphs[which][screen.is_utf8];
}

// The terminal's own background may be light or dark. So a paper has its own colours for all inks,
// or else only reverses or underlines.
static void mix_inks(bool has_colour)
{
	static const struct {
		short colour, on_dark;
		attr_t attributes;
	} inks[INK_COUNT] = {
		[INK_PLAIN] = { -1, 254, 0 },
		[INK_FAINT] = { -1, 248, A_DIM },
		[INK_STRONG] = { -1, 231, A_BOLD },
		[INK_ACCENT] = { COLOR_CYAN, 123, A_BOLD },
		[INK_ADDRESS] = { COLOR_BLUE, 153, 0 },
		[INK_SYMBOL] = { COLOR_YELLOW, 222, 0 },
		[INK_BRANCH] = { COLOR_CYAN, 123, 0 },
		[INK_PLACE] = { COLOR_GREEN, 157, 0 },
		[INK_ALERT] = { COLOR_RED, 210, A_BOLD },
		[INK_KEYWORD] = { COLOR_MAGENTA, 219, 0 },
		[INK_LITERAL] = { COLOR_GREEN, 157, 0 },
	};
	static const struct {
		short colour;
		attr_t attributes;
	} papers[PAPER_COUNT] = { [PAPER_PLAIN] = { -1, 0 },
				  [PAPER_CURRENT] = { 24, A_REVERSE },
				  [PAPER_SELECTED] = { 238, A_UNDERLINE },
				  [PAPER_BAR] = { 236, A_REVERSE } };
	has_colour =
		has_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
	bool has_shades = has_colour && COLORS == 256;
	for (int paper = 0; paper < PAPER_COUNT; paper++) {
		for (int ink = 0; ink < INK_COUNT; ink++) {
			short pair = (short)(1 + paper * INK_COUNT + ink);
			attr_t *mixed = &screen.attributes[paper][ink];
			bool is_shaded = paper && has_shades,
			     is_reversed = papers[paper].attributes == A_REVERSE;
			*mixed =
				(inks[ink].attributes & (is_shaded || is_reversed ? A_BOLD : ~0u)) |
				(is_shaded ? 0 : papers[paper].attributes);
			if (is_shaded)
				init_pair(pair, inks[ink].on_dark, papers[paper].colour);
			else if (has_colour && !is_reversed)
				init_pair(pair, inks[ink].colour, -1);
			else
				continue;
			*mixed |= COLOR_PAIR(pair);
		}
	}
}

static const char *capability(const char *name)
{
	const char *value = tigetstr(name);
	return (intptr_t)value == -1 || (value && strstr(value, "$<")) ? NULL : value;
}

struct tw_error *screen_open(const struct options *options)
{
	// The trace may be coming on the standard input.
	screen.input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!screen.input || !isatty(STDOUT_FILENO))
		return tw_error_new(
			TW_ERR_USAGE,
			"view needs a terminal; for a script, use `tracewalk replay --batch`");
	setlocale(LC_CTYPE, "");
	screen.is_utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	terminal_guard(fileno(screen.input));
	screen.terminal = newterm(NULL, stdout, screen.input);
	if (!screen.terminal || !tigetstr("cup")) {
		screen_close();
		return tw_error_new(TW_ERR_USAGE, "TERM names no terminal that can show a full "
						  "screen; try TERM=xterm-256color, "
						  "or `tracewalk replay`");
	}
	raw();
	noecho();
	nonl();
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	if (mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL))
		terminal_add_farewell(MOUSE_OFF);
	static const char *const farewells[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	for (size_t i = 0; i < TW_COUNT(farewells); i++)
		terminal_add_farewell(capability(farewells[i]));
	mix_inks(output_wants_colour(options, true));
	return NULL;
}

void screen_close(void)
{
	if (screen.terminal) {
		endwin();
		delscreen(TW_TAKE(screen.terminal));
	}
	terminal_release();
	if (screen.input && screen.input != stdin)
		fclose(screen.input);
	screen.input = NULL;
}

void screen_suspend(void)
{
	endwin();
}

int screen_input(void)
{
	return fileno(screen.input);
}

struct area screen_clear(void)
{
	erase();
	return (struct area){ 0, 0, COLS, LINES };
}

void screen_show(int x, int y)
{
	if (x >= 0)
		move(y, x);
	refresh();
	curs_set(x >= 0);
}

struct pen pen_at(struct area area, int row, enum paper paper)
{
	struct pen pen = { area.x,
			   area.y + row,
			   row >= 0 && row < area.height ? area.x + area.width : area.x,
			   paper,
			   0,
			   0 };
	struct pen blank = pen;
	pen_fill(&blank, INK_PLAIN, " ", pen.end);
	return pen;
}

// One character of escaped text, and its width. What this locale cannot show becomes a '?'.
static size_t read_wide(const uint8_t *text, size_t size, wchar_t *out, int *width)
{
	size_t length = mbrtowc(out, (const char *)text, size, &(mbstate_t){ 0 });
	*width = length && length <= size ? wcwidth(*out) : -1;
	if (*width >= 0 && (screen.is_utf8 || *text < 0x80))
		return length;
	*out = '?';
	*width = 1;
	for (length = 1; length < size && (text[length] & 0xc0) == 0x80;)
		length++;
	return length;
}

static void put(struct pen *pen, wchar_t character, int width, bool draws)
{
	pen->column += width;
	if (pen->hidden > 0) {
		pen->hidden -= width;
		pen->x -= TW_MIN(pen->hidden, 0);
		return;
	}
	if (draws && pen->x + width <= pen->end && (width || pen->x < pen->end))
		mvaddnwstr(pen->y, pen->x, &character, 1);
	pen->x += width;
}

static void trace_text(struct pen *pen, const void *bytes, size_t size, bool draws)
{
	// A line of a generated file can be megabytes long, and no character takes over four bytes.
	size_t room = (size_t)TW_MAX(pen->end - pen->x, 0) + (size_t)TW_MAX(pen->hidden, 0);
	TW_AUTO_BUFFER struct tw_buffer safe = { 0 };
	tw_escape_terminal(&safe, bytes, TW_MIN(size, 8 * room + 8));
	for (size_t at = 0; at < safe.size && pen->x < pen->end;) {
		wchar_t character;
		int width;
		if (safe.data[at] == '\t') {
			put(pen, ' ', 1, draws);
			at += pen->column % TAB_COLUMNS == 0;
		} else {
			at += read_wide(safe.data + at, safe.size - at, &character, &width);
			put(pen, character, width, draws);
		}
	}
}

void pen_bytes(struct pen *pen, enum ink ink, const void *bytes, size_t size)
{
	attrset(screen.attributes[pen->paper][ink]);
	if (size)
		trace_text(pen, bytes, size, true);
}

int text_width(const void *bytes, size_t size)
{
	struct pen pen = { .end = INT16_MAX };
	if (size)
		trace_text(&pen, bytes, size, false);
	return pen.x;
}

void pen_text(struct pen *pen, enum ink ink, const char *text)
{
	pen_bytes(pen, ink, text, strlen(text));
}

void pen_format(struct pen *pen, enum ink ink, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	if (text)
		pen_text(pen, ink, text);
}

void pen_fill(struct pen *pen, enum ink ink, const char *text, int x)
{
	wchar_t character;
	int width;
	read_wide((const uint8_t *)text, strlen(text), &character, &width);
	attrset(screen.attributes[pen->paper][ink]);
	while (pen->x < TW_MIN(x, pen->end))
		put(pen, character, 1, true);
}
