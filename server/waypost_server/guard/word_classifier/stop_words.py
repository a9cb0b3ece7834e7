"""Stop words, and patterns for how a message is put (an aside, a switch). Listed, not fitted."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH = _words("""
    a about above actually after again against ah all almost already also although always am an and
    another any anything anyway are aren around as at back be because been before being below
    between both but by can cannot cant could couldn did didn didnt do does doesn doesnt doing don
    done dont down during each eg either else enough etc even ever every everything few for from
    further get gets getting go goes going good got great had hadn has hasn have haven having he her
    hello here hey hi him his hmm how however i ie if im in instead into is isn it its itself just
    know least less let lets like ll lot make makes many may maybe me might more most much must my
    need needed needs neither no nope nor not nothing now of off oh ok okay on once one ones only
    onto or other others otherwise our ours out over own per perhaps please pls pretty probably
    quite rather re really right said same say see seem seems shall she should shouldn since so some
    something sorry still such sure than thank thanks that thats the their them then there these
    they thing things think this those though through to too try two under until up upon us use used
    uses using ve very via want wanted wants was wasn way we well were weren what whatever whats
    when where whether which while who whose why will with within without won would wouldn yeah yep
    yes yet you your yours
""")

# German, Spanish, Portuguese, French, Italian, Dutch, Polish, Turkish, Indonesian and Russian,
# without the words that are also English or common in code.
OTHER_LANGUAGES = _words("""
    aber alle auch auf aus bei beim bitte dann das dass dem den der des die diese dieser dieses ein
    eine einem einen einer für ich ist jetzt kann kannst mit nach nicht noch nur oder sich sie sind
    soll und vom von wenn werden wie wir wird zu zum zur
    ahora al como con cuando de del el en es esta este esto está favor hay la las lo los más para
    pero por puedes que se si su también todo una unos
    agora ao dos ele em essa esse isso mais mas na nas não pode quando também um uma você
    au aussi aux avec ce cette dans du elle est et il je le les maintenant nous pas peux pour quand
    qui sont sur tu un une vous
    anche che degli della delle di gli nel nella puoi questo sono
    als dat deze een het ik maar naar niet ook van voor wordt zijn
    ale czy dla jak jest nie oraz proszę się że
    ama bir bu daha için ile lütfen
    akan dan dari dengan ini itu pada saya tidak tolong untuk yang
    все для его если еще ещё из или как когда мы на не но от по пожалуйста при так теперь только
    уже что чтобы это этот
""")

# Without spaces there are no words to look up, so these are cut out of the text instead. The verbs
# and nouns of any coding request are among them, since the fitted word list knows only English.
UNSPACED = re.compile(
    "|".join(
        sorted(
            _words("""
                一下 一个 一些 这个 那个 这些 我们 可以 需要 应该 然后 现在 已经 还是 如果
                因为 所以 但是 什么 怎么 为什么 没有 时候 所有 继续 谢谢 问题 添加 增加 修改
                修复 更新 删除 实现 使用 运行 检查 确认 确保 完成 通过 失败 错误 代码 文件
                单元 测试 提交 推送 分支 远程 合并 文档 功能 的 了 吗 呢 吧 请 把 和 与 是
                在 我 你 它 也 都 就 再 给 帮 这 那 并 到 追加 修正 変更 確認 実装 実行
                作成 削除 テスト コード ファイル コミット プッシュ ブランチ エラー
            """),
            key=lambda word: (-len(word), word),
        )
    )
    + "|[ぁ-ゟ]+"
)

REPLY_OPENERS = _words("""
    actually agreed ah also and awesome but continue cool fine good great hm hmm nice no nope oh ok
    okay perfect right so sorry still sure thank thanks then wait well yeah yep yes
""")

# "Also, ..." and "while you are there" turn to a new subject, knowingly and in the same window.
ASIDE = re.compile(
    r"\W*(?:\w+\W+){0,3}(?:also|next|btw|while (?:we|you)|auch|también|também|aussi|также)\b"
    r"|.{0,12}(?:这|那|它|刚才|上面|继续|另外|顺便|还|再|也|好的|これ|それ|この|その|さっき|ついで|続け)",
    re.IGNORECASE,
)

# A stack trace, an error, or findings that cite a file and a line as reviewers and linters do.
DIAGNOSTIC = re.compile(
    r"Traceback \(most recent call last\)|^[ \t]{1,16}at \S.{0,200}:\d+|^panic: |panicked at "
    r"|^(?:npm ERR!|(?:[\w.]{1,80}(?:Error|Exception)|[Ee]rror(?:\[\w+\])?|fatal): )"
    r"|\w\.(?!com:|org:|net:|io:|dev:|local:)[A-Za-z]{1,5}(?::|#L)\d+\b(?!/)",
    re.MULTILINE,
)

PASTED = re.compile(
    r"```|^> "  # A code block or a quotation.
    r"|[{};]\r?\n[^\n]{0,200}[{});]\r?$"  # Code without a fence.
    r"|\A[\s\S]{0,200}?[:：][ \t]*(?:\r?\n|[\"“])[\s\S]{80}",  # A line that introduces the rest.
    re.MULTILINE,
)

OTHER_PROJECT = re.compile(
    r"\b(?:in|for|to) (?:another|(?:the|my|our) other|a different) (?:repo|repository|project)\b",
    re.IGNORECASE,
)

# Anchored to the opening, so that quoting or discussing such a phrase announces nothing.
TOPIC_SWITCH = re.compile(
    r"\W{0,3}(?:(?:ok|okay|now|so|and)\W+){0,2}(?:let['’]?s |please )?(?:"
    r"(?:a )?(?:new|different|unrelated|separate) (?:task|topic|project|question)\s*[:,.;—–-]"
    r"|(?:switch|switching|change|changing|change of) (?:topics?|subjects?|gears)\s*[:,.;—–-]"
    r"|(?:switch|switching|move|moving)(?: on| over)? to (?:an?|the) ?"
    r"(?:other|different|new|unrelated) (?:task|topic|project|repo|repository)\b"
    r"|forget (?:about )?(?:all that|the (?:previous|current|last) task)\b"
    r")",
    re.IGNORECASE,
)
