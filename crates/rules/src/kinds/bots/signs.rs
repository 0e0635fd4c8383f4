//! The texts that say something about a user agent, in any letter case, separated by `|`.

#[derive(Clone, Copy)]
pub enum Sign {
    /// A program, whatever else the agent says.
    Bot,
    /// The same where it ends a word, outside a phone's model name.
    BotWord,
    /// A program, unless a browser's name follows.
    Compatible,
    /// A program where it starts a word, unless the agent is an app.
    Suspect,
    /// Suspect where it ends a host name.
    Domain,
    /// The bracket that every WebKit and Blink browser carries.
    Engine,
    /// An agent that names no browser, device or app is a program.
    Browser,
    /// As good as a browser where it starts a word.
    Device,
    /// The same, and a model's name may follow.
    Phone,
    /// A native app, its built-in browser, or a television.
    App,
    /// Contains a sign by accident.
    Harmless,
}

pub const SIGNS: &[(Sign, &str)] = &[
    (Sign::BotWord, "bot|bots|spider|spiders"),
    (Sign::Compatible, "compatible;|compatible ;"),
    // What it does, and where to complain.
    (
        Sign::Bot,
        "crawl|scraper|scraping|scrapy|slurp|archiver|indexer|externalhit|http://|https://|+http|mailto:",
    ),
    // Browsers driven by a program.
    (
        Sign::Bot,
        "headless|phantomjs|slimerjs|selenium|webdriver|puppeteer|playwright|cypress/|jsdom|happydom|htmlunit|\
         prerender|rendertron|wkhtmlto|lighthouse|synthetic|ptst/| splash ",
    ),
    // Google's and Yahoo's fetchers, which often pose as phones.
    (
        Sign::Bot,
        "google-|-google|googleother|googleagent|googleimageproxy|googleweblight|google favicon|google web|\
         google page|google search console|googleproducer|yahoo! slurp|yahoo ad|yahoomailproxy|bingpreview",
    ),
    // Monitors and scanners that add only their name to a real browser's agent.
    (
        Sign::Bot,
        "pingdom|gtmetrix|statuscake|site24x7|catchpoint|gomezagent|dejaclick|newrelic|datadog|dynatrace|\
         appinsights|thousandeyes|dareboost|speedcurve|checkly|uptrends|ghost inspector|; rigor)|silktide|\
         siteimprove|hardenize|datanyze|netcraft|nikto|nessus|openvas|qualys|acunetix|netsparker|detectify|\
         sqlmap|nmap |zgrab|masscan|burpcollab|foregenix|collapsify|marketgoo|linktiger|hotjar|outbrain|\
         dmbrowser|readable/|httrack|embedly|iframely|watchtowr",
    ),
    // Assistants that fetch for a user.
    (Sign::Bot, "-user/|chatgpt-|claude-|perplexity-"),
    (
        Sign::Suspect,
        "scrape|fetch|scan|check|monitor|preview|archiv|index|search|seo|survey|audit|inspect|valid|\
         verif|analy|probe|uptime|watcher|agent|proxy|feed|rss|subscriber|parser|extract|harvest|collect|\
         capture|screenshot|snapshot|thumbnail|favicon|render|download|sitemap|security|research|insights|\
         optimizer|transcoder|classifier|observatory|metrics|test|service|webhook|library|finder|sucker|abuse|(via |(at)|[at]|www.|${|<?|<script",
    ),
    // Languages and their HTTP clients.
    (
        Sign::Suspect,
        "curl|wget|python|java/|perl|php|ruby|node.js|node-|axios|httpclient|http-client|http client|http_|\
         winhttp|powershell|postman|insomnia/|whatsapp/",
    ),
    (
        Sign::Domain,
        ".com|.net|.org|.io|.ai|.co|.app|.dev|.info|.biz|.me|.ly|.eu|.uk|.de|.fr|.nl|.it|.es|.ch|.se|.pl|.cz|\
         .ru|.ua|.jp|.cn|.br|.au|.ca|.edu|.gov|.xyz|.html|.htm",
    ),
    (Sign::Engine, "khtml, like gecko"),
    (
        Sign::Browser,
        "gecko|webkit|khtml|msie|trident/|presto/|opera|firefox/|safari/|browser/|konqueror|netscape|netfront|\
         lynx/|elinks|links (|w3m/|dillo|netsurf|mosaic|icab/|icab |omniweb|ladybird|servo/|; u;|; i;|; i)|\
         midp|cldc|ucweb|up.browser|obigo|docomo/|wap2|maui|microsoft office|ms-office|outlook|thunderbird",
    ),
    (
        Sign::Device,
        "app/|watchos|tvos|visionos|kaios|tizen|macintosh|macos|mac os|os=mac|\
         windows nt|windows 1|windows phone|windows mobile|windows ce|win10|win11|inferno|\
         blackberry|symbian|nokia|samsung|sonyericsson|lg-|htc|\
         huawei|palm|amiga|morphos|beos|haiku|risc os|os/2|playstation|psp |nintendo|xbox|kindle|roku|appletv|\
         apple tv|sonos|itunes/|quicktime|vlc/|kodi/|nsplayer|windows-media-player|winamp|spotify/",
    ),
    (Sign::Phone, "android|iphone|ipad|ipod|ios|harmonyos"),
    (
        Sign::App,
        "okhttp|dalvik/|cfnetwork|alamofire|cronet|dart:io|ktor-client|ktor client|exoplayer|applecoremedia|\
         stagefright|mozacfetch|; wv)|webview|inapp|electron/|fban/|fb_iab|instagram |micromessenger|snapchat/|\
         gsa/|ecosia|duckduckgo/|yandexsearch|yasearch|yaapp|(com.|smarttv|smart-tv|hbbtv|googletv|web0s|\
         android-app|app_version",
    ),
    (
        Sign::Harmless,
        "cubot|abbot|talbot|botim|http://bsalsa.com|http://www.bsalsa.com|www.avantbrowser.com|libwww-fm|\
         google/google|hisearch|camscanner|smart monitor|useragent|user-agent|user_agent|searchtoolbar",
    ),
];
