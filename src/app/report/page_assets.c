#include "app/report/page_assets.h"

// clang-format off
const char page_style[] =
	":root{color-scheme:light dark;--paper:#fff;--ink:#1d2229;--faint:#626b76;--rule:#d9dde3;"
		"--bar:#f4f5f7;--link:#1557b0;--mark:#1557b0;--heat:255,98,38}\n"
	"@media(prefers-color-scheme:dark){:root{--paper:#15181c;--ink:#dfe3e8;--faint:#98a1ac;"
		"--rule:#333a42;--bar:#1e2329;--link:#86b7ff;--mark:#86b7ff;--heat:214,72,20}}\n"
	"body{margin:0;padding:1rem 1.5rem 3rem;background:var(--paper);color:var(--ink);"
		"font:14px/1.45 system-ui,sans-serif}\n"
	"h1{font-size:1.35rem;margin:.3rem 0}\n"
	"h2{font:600 1.1rem ui-monospace,monospace;margin:0 0 .3rem;overflow-wrap:anywhere}\n"
	"h3{font-size:.9rem;margin:.7rem 0 .3rem}\n"
	"section{border-top:2px solid var(--rule);margin-top:1.6rem;padding-top:.8rem;"
		"content-visibility:auto;contain-intrinsic-size:auto 100vh}\n"
	"h3 a,h3 span{font-weight:400;margin-left:.5rem}\n"
	"p{margin:.1rem 0}\n"
	"a{color:var(--link);text-decoration:none}\n"
	"a:hover,a:focus{text-decoration:underline}\n"
	".note,.faint{color:var(--faint)}\n"
	".panes{display:flex;flex-wrap:wrap;gap:0 1rem}\n"
	".panes>div{flex:1 1 40rem;min-width:0}\n"
	".scroll{max-height:75vh;overflow:auto;border:1px solid var(--rule);border-radius:4px;"
		"scroll-padding-top:4rem}\n"
	"nav .scroll{max-height:22rem;margin-top:.6rem}\n"
	"table{border-collapse:collapse;font:12.5px/1.3 ui-monospace,monospace;white-space:pre;tab-size:2}\n"
	".scroll table{width:100%}\n"
	".scroll td:last-child{width:100%}\n"
	"th{position:sticky;top:0;background:var(--bar);text-align:left;padding:.25rem .35rem}\n"
	"td{padding:0 .35rem}\n"
	".n{text-align:right}\n"
	"tr{background:rgba(var(--heat),calc(var(--h,0)*.55))}\n"
	"tr.lead td{box-shadow:inset 0 1px var(--rule)}\n"
	"tr.lit{outline:1px solid var(--mark);outline-offset:-1px}\n"
	"tr:target{outline:2px solid var(--mark);outline-offset:-2px}\n"
	".graph{overflow:auto}\n"
	".graph svg{max-width:100%;height:auto}\n";

// Pointing at a row lights the rows of the same source line in both panes. A link within a
// procedure scrolls only the pane that it leads to.
const char page_script[] =
	"document.addEventListener('mouseover',e=>{"
		"const row=e.target.closest('tr[data-line]');if(!row)return;"
		"document.querySelectorAll('.lit').forEach(r=>r.classList.remove('lit'));"
		"row.closest('section').querySelectorAll(`tr[data-line=\"${row.dataset.line}\"]`)"
		".forEach(r=>r.classList.add('lit'))});\n"
	"document.addEventListener('click',e=>{"
		"const link=e.target.closest('.panes a');if(!link)return;"
		"const row=document.getElementById(link.hash.slice(1));"
		"if(!row||row.closest('.panes')!==link.closest('.panes'))return;"
		"e.preventDefault();const x=scrollX,y=scrollY;location.hash=link.hash;scrollTo(x,y);"
		"row.scrollIntoView({block:'nearest'})});\n";
// clang-format on
