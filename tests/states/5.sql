-- A server's state in format 5, under the SHA-256 of 'a key for the tests of earlier states': a Copy waits for a worker.
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'runs','2026-12-31 09:55:31',1,X'D7EB5439E9608FEADAD3C976EEC74D61244BFF225F373F9AC11E41A0165DEE93BE6A80CD02AC48237E357F731D0434C1',3998774);
INSERT INTO "_sqlx_migrations" VALUES(2,'triggers','2026-12-31 09:55:31',1,X'837373F43A8A1962411A5B6BBCF0E88143303FDB87B4D3608BD9D8081B5D44B9120296B6DFA3AF0547A94A1D60A85584',3294073);
INSERT INTO "_sqlx_migrations" VALUES(3,'replicas and access','2026-12-31 09:55:31',1,X'8ED51D3977C78D0AE28EE8717FC1A98F365986023E90A1FA31C023793E65C41DB87F59852AEEEE32BE50F6887D097658',9535743);
INSERT INTO "_sqlx_migrations" VALUES(4,'pages','2026-12-31 09:55:31',1,X'27AC3228FFE42A2F34EED1B5A9C725EF7B2755DCE86260A46C6051C2A12D0D835C624B8EFF6CAA8323883052EC5028E5',5426603);
INSERT INTO "_sqlx_migrations" VALUES(5,'masking','2026-12-31 09:55:34',1,X'22D5F37919F412B6884464E0D8E0E9B91E6F57FD91040E03A983DE53027DE820AF1F299AA78ECD0DBD6A05775B5FE538',5572201);
CREATE TABLE activity_runs (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    record TEXT NOT NULL,
    sealed TEXT,
    PRIMARY KEY (run_id, position)
);
INSERT INTO "activity_runs" VALUES('c761173c-4ec4-4e66-b352-7f45629bb974',0,'{"id":"ac4fae6a-29a7-43cf-9119-a1d7a8c440ec","name":"Denied","kind":"Lookup","retry_attempt":0,"status":"Failed","started":"2026-12-31T09:55:31.690016794Z","ended":"2026-12-31T09:55:31.803381376Z","input":{"dataset":{"referenceName":"denied"},"source":{"additionalHeaders":"Cookie: **********"}},"output":{},"error":{"error_code":"2100","message":"ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session **********","failure_type":"UserError"},"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}',NULL);
INSERT INTO "activity_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',0,'{"id":"7d173bd2-a62b-4cf8-a698-306d921dcfc2","name":"Login","kind":"WebActivity","retry_attempt":0,"status":"Succeeded","started":"2026-12-31T09:55:32.447636129Z","ended":"2026-12-31T09:55:32.651602498Z","input":{"url":"http://127.0.0.1:1/login","method":"POST","body":{"user":"me"}},"output":{"access_token":"**********","ADFWebActivityResponseHeaders":{"server":"BaseHTTP/0.6 Python/3.11.7","date":"Thu, 31 Dec 2026 09:55:32 GMT","content-length":"33"},"ADFHttpStatusCodeInResponse":"200"},"error":null,"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}','l7bt5a8gHqF7JNpHljNREXXSDIu2vmozSIaHIcdnNXdUooxSMOCiB53gef4oaNmwFPXp6r83RhpBlwI95qEC1b0ClyCVjdVWpb5JlhcNlj4hyifkshLajgEpAw9e5Pw0nSgL7jrY9JUHCCPnu8MgmF3/kBCa+VRa7Mbj/nvt0aDqF6S4NVbDDquB3P1rK9/CByVkGtiKwyTajtSzP4Qh0z+/Dkf4UWbIG1hih34rbfqVzg3Rlfd+L1Rwm8RnHMOdx7wKCL9MJr1LU9nrB/jaGE/0e+coIcTs8gt9Y8CWRryD5jrFa4H6WYc98jT6WXWtxy9yHYv7Ra6jLsSRoJieCNE384Nc7JjlkDAsKvosAuTLwN1P7t7EjGHWX7129qUqnc4nEPNq8dihGG1sMZHlyMGG2btGQaiizaaXw4Adr0c7Es46TiptZR/+Rk5ZpDygt4JNA1tLdH40YpeDmO6IaAPikssIhb8q6KNKPUvR2Cui6XhxZQ3E4knRyhd06J4aCllPE7BlrT19EES+sZp/0SnXayKAPobZ5bea06ph+P+wWSktH2KGKcze3F2PUtzTSxmcPT10yZPNTceXTkhJ3vQPEvX7qOREaeJIw3lwoBZyFMSZnY34bcCQcHs7Dh1eSeDxEHNbyu183z36Pw==');
INSERT INTO "activity_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',1,'{"id":"9e2f7ca0-dfd3-499d-9ec6-47470e772e7d","name":"Call","kind":"ExecutePipeline","retry_attempt":0,"status":"Failed","started":"2026-12-31T09:55:32.651602498Z","ended":"2026-12-31T09:55:32.682865026Z","input":{"pipeline":{"referenceName":"Child"},"waitOnCompletion":true,"parameters":{"word":"**********","apiKey":"**********"}},"output":{"pipelineName":"Child","pipelineRunId":"17705680-e3a4-419a-8efd-8ca99963193a","pipelineReturnValue":{}},"error":{"error_code":"2100","message":"Operation on target Denied failed: ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session **********","failure_type":"UserError"},"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0,"child_run_id":"17705680-e3a4-419a-8efd-8ca99963193a"}','yXotObiSb1yJcWhuwhLfpKXp44Zf1GSBqjqp7pShk6aqZBQASZrU6sWlFtYd09qgcVvbRJ2LgkwWxkrW2vgWfihJK5titml7Wnfw3c9Fzt69jOGIP1UxM4cTZsKM/y8otqpN8+ItH3GpeM16fX94KqMnhNT56JoT3c8piORcwJ78GV2mP3XGlNaHROhJF6vGINz4ZwagyPvvGhxYt+8C4yv4agGsQQJs0VbfsmkuZ9fpzOiwZvFVaaWBmg3ON86phpFCmWiG4dP+gR1yvactVyJJ/N0txPr07ec9w0BPuQ7Gl0dh+vVmwVQNgx9EW4On/SRgFxAw0nvYFK8671r0iusDJdJxsDgj+0OnDE+NuJtaaWk5Tm/qCOfDLmWHWkIeJjelYwIBsoit9Musox9bbP17G3i8krjJhnf0GIhs+QPwy021Bq7tfj59kxct9LU2xIYeLUMIWeISw5Hf4jTQiBhlidhoYkKNXzlTmwOqZpjFxxn8Mpc7+4biJK4XtUMB2f/KwFLurbNNlAYz1f75gO6DgwlGRm9N0E1Hr9sKiteK+3FJZ3wIlY+ws7fF9N1XUvSiOct0qdXJZHMdByEPFZW9lr0D3Pmhmv893Q3TQcOf+zu9dKnmhUlLN2jdJxN7edS2xvKVJ2zXzu54of7s07d1khdQTze9yXsCagozrO5tMwY4Tc9zkdvSa8bsC7xb');
INSERT INTO "activity_runs" VALUES('17705680-e3a4-419a-8efd-8ca99963193a',0,'{"id":"a06903ee-80ad-448d-a08c-49c9eeaa2fb8","name":"Denied","kind":"Lookup","retry_attempt":0,"status":"Failed","started":"2026-12-31T09:55:32.661216798Z","ended":"2026-12-31T09:55:32.676163361Z","input":{"dataset":{"referenceName":"denied"},"source":{"additionalHeaders":"Cookie: **********"}},"output":{},"error":{"error_code":"2100","message":"ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session **********","failure_type":"UserError"},"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}','CZ35qMX6vrnaqaVwfwyxIUqo6wXF3OaAggqcQvznVTnRyRT3N9vS9FuSMXyuu13EZObORGLYURlScJJUJ2uOwUcq+WDN6XbvGiHcRs3mC7G89l11Bol1w0IcmKaNy1SfHuv1zCiDSHnqH9Y/SOKMWAtJmhQ+mYlzEllZCiJLCOwRV/4xvQQ4bNZNeUu17KDyPMUIxlAMwS3g7AVYRwgdZtMotZfGF5JC9Sehi6tJ/W7RRuRzM8e9oJ2lNLbd41fldeS5AFpWEzdjtMZsMwPkblN1j1kIA/AHwMt9f0OTZiQmenBOb8RJ/eyW9bhAYmUEY7oCPG44FFxhYV1mzViRbhuX9MbAsR4aFCMypkgLqLHo0aHdgN5zEP3kClHIL5kKxbMx0R+XQJzt');
INSERT INTO "activity_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',2,'{"id":"603817f8-bb83-4af2-8b7d-5ae3fc0e61ba","name":"Copy","kind":"Copy","retry_attempt":0,"status":"InProgress","started":"2026-12-31T09:55:32.682865026Z","ended":null,"input":{"source":{"requestMethod":"POST","additionalHeaders":{"Authorization":"**********"},"requestBody":"{\"password\":\"**********\",\"partitionKey\":\"north\"}"}},"output":null,"error":null,"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":0,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}','ukSmsAbCqea457nocs6WcCR1N+OCP5iCOIE1oNH2Qy9vvVkWU9oOxCdxnoUeLIJCbb+rdd6Wr9Sv1ChQ0hwmlz4ov+u1kyatlbv87b4OsUpghJ7PcjerjNzixwGCZkSmOZyEV3AZfNUEyNpeQJkZNG0GIAb3hWA23yKc3FW/4SRGdw4O1cXK7kjVr8yXocxpVYehfjz9r1vKI+O8hWQ9B3PJPZmAezToCd1ufF98JQdnaEZfrPrDpOtZFvKSBI32r9Pek/n8F0RmN9T0f4AOHm23ywRrteFAUqz3vNc/JQ1a2g8J5sl+AY7HlgWhHTZ/qKgLqvp4702mlQGtErFy44kUlABn9an4RXqcn3KdjKJVZgi5V71lzoQOIt5LIBtYkb+1WxwW3tGkvArfz7BM+/Uqw15Mu5rXrvXzwmlCW2IghWmHcalbSwXUNhb1Fg8AWb6UL6OLevAt1QQUaDHbcANrNrBmV9sVHh4UxskWEAg4EuUCqv1wzgQA8rpk2TReGy2TUwUZF8n1sRlfbvz4IqUS6yYBgSZWurZUBKdRAAtUEa8U9D6pfEVufteNHD86X9KfxpzRyCFdDJDcp2f2i4vStdK0ZxqXsjTsp7ihK1vD1R403R2Jt+wjAtd+wmyVHUWQyIhTYqV3/B1ceoUbxA0rGPc5LPfzruRIRG/rhB2ZPC7WRXzujo1ronHJqnxRUpSxYTrdITkG8GQShl49dYwWWrP+RCWa9KEyMCtGX8b7qCKjNYjbFwqPJCqztt0v8HjdQ/ZnGKUsEzbOpmVStCLuQd94fiHgqeQz6BZu+VBlx7+pBQUuSk94qf4WZ+b5WRsGwGbhbqHqmpXLi/62azW6+hYuOpNFWJB0YEWku/EF9yYlAMDyir6H3D7B85Hf+jCAgePNuV3XoUdLyVaN5kvTRfyuRFlh8Gw2yMW24ZhZQq3lSqU1iEF9tkjzvd9h4qHGvAG29om7nHcmutnarjBCxdY+ArkPO/k+C7xFy/0aS5ebRrxkeedqX+xeTXJfbc/T5JPHvyh5UGU73y/UThAr7p8GteBJPw5kM0IAie5at9fsxPKTTMJr89YOpKDea/CVAm6alzl9yVNKuLWx3ebJXuixXSHn2cp2xII4u9UhU+KYsN3tO72H0rZgUSllToYvLwqCExIoeJERr65QDSThPzB6wYSSOB4zSV6TFWTUVAaeJw1hSyDhZJ+PmergZzIUIqqy+dZ7nF3QXuADMJbzHDePDkVQlgBYuXKiU6+SXgSVRPYL7ShMtoHyzeg1Pcer/FtG5U+lbAt/pxBvJj/EnsriFlejWDKA0wuBjCrDUrCFzCXy0/y+qRtyZe0qBx3cNYHjhV+9Lo0J4uk1EKyIBxK/OH9c2sQA1K/NxlSRvfjGMqkh+QdXEGMP6SziqgBVu6Jmj8l3kA/JNq/1KzLvtnY+qb3OCMwHQzXDCiqFh8WhIxWoRiqjpslP23NO5PVw5BbwR2dX8AUBb9WQdgF2qkPqGk+OKmdarvXlgMypo4E5tUVx16N3KYUkV8Gqs+ninapd/kfA0XhoVtn5AEZ1EMNqtz3bAYP7M6mT3rdTPa04boeDkHg9ZvJLyZpa5GBPgoIzr94YVcnkYP6dUlhBLQzwSdlcd4KjYcJnHg8hXsj9YHzHZHQC8nEs2cOh4p495ILxp2r/ANYk5hXZ29zYX8XN4KHd1Fu/sEj2eEnMAGuJEs71Sum7KUxDNK4TTPNF9NhFxRvtKgXpWVNeMMhkHgZshz6Mz+fvzgvllIYKtdo8BdrtmdGhRVhn4/uA55S5t8xhw/btBNFTYDBvEvY/4kGNCfBAGFyjrCv5bnx8DrhntSHpjPxAP1CfQDWo910TBQUW5LZQbnmxrz+V4j+C1pRuoqd2PHgqtthkQihG+kBece3q6tKGYszMyLokHb3DKMSIQgpV005CJLq5TroM');
CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    made_at BIGINT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "audit" VALUES('5a75d705-faaa-4615-a54b-143ce60274ab',1798710932126429,'{"id":"5a75d705-faaa-4615-a54b-143ce60274ab","time":"2026-12-31T09:55:32.126429579Z","actor":"(administrator)","action":"Publish","factory":"default","subject":"f5a0ac4c-ee84-4269-99f3-33e368c90612"}');
INSERT INTO "audit" VALUES('d2227f39-ca30-4a8f-9edf-ee80bd346f01',1798710932425331,'{"id":"d2227f39-ca30-4a8f-9edf-ee80bd346f01","time":"2026-12-31T09:55:32.425331222Z","actor":"(administrator)","action":"StartRun","factory":"default","subject":"15574b4c-b52b-4b99-8994-a87ebba5834c"}');
CREATE TABLE definitions (
    id TEXT PRIMARY KEY,
    sealed TEXT NOT NULL
);
INSERT INTO "definitions" VALUES('f5a0ac4c-ee84-4269-99f3-33e368c90612','1fHDez7qvRRbyh17TzDRmVKh8ZThqZkOFKmKefr8Ll2164JpDaLAUq0/O+VcxNb/fUYISCLReVOSUKS+o6ys9o7KenQ8qnctYIAfKTMaWI4pxoft0FEuyuaUGraMGNoGoQbCwSscur7uD7JfQ5aXxIuC3ivMn6TadDJP9IjEyNPm/FRIQc5z3HaIhVo5b95/zgtVWGZnNrUVmmxddlvCST38fu0sIFYtTyxazw9pfuWIHzistUm5ZvkmxAf6QgxpVpifkcaf9q8K97+3H23CehA2QDeYQERyZ658gnSwPSLBp/vNMSRf3+m+7EOsTbi2Tlya6es/GNCddymq2Zv03ZyGIfGIdnlviNQqUFRNYsybUZKilnOQQ8wUvWI1kq2KvsKjZVqddmzcAvzRsvU91jnYt9A5Dbit5ivILzRzR6Uf0Sa12l3Sk+uCAaKMzxrQ9SL4sQmIx6UosCHcwgX/ebVlmlvS+U9J9ph4fU13sX8GIHHcGKB5vniLBT+C0tA1t1wRQSVYZrtLlJqQxo+vOwmOeAo2XEjrkGgB1zEBuW33WWHZ1rUbShyxcfcxmUhyFhB5o8htcOj9lHCVLQovmDH+4sf5Lvx9/HlO8QfTS0Ry4+JktZpYQdZGniD2L5wTzMxrrapz0yETgDvgPeNLHhRm1uEhVQSFIvQHnQqtNRtsEpxZ9N4mDwHvgfC8nrS/wArnr5RcAHEHV3mhwWQA4xfPE1SvJI2t0lD/CDk7Z2vtjpHL8bDJ136lL7yt6xm9JyDXrwTfvmD5JEBujMPHW9E7VWv8x5VnfMKlFI5gyEFjTEnSurSaLtr8GKolN4J0lIuPODNLl+l66XJsC1FbF5WNEPJXmQf/V3DAXPm5ED82XnqwfPzDLEIEIrNAwdZqq2FVXiNoxZ+nxkdggfuB3SFoEktl2kmBKWCuzXK6Yd/wfKwISnRvVuSu6E4xCnYmiaXc4gQeXQIDe6fUXan3KL4Yy/9wHhh1dkqywZujY0wE7ueYwt83e0OASWXmLi0XrXfiNTOq2f0RaaE1vlUxqd0athV80Y2epPC2C7xybmsK4hNwYRWSrHDGDbwrzDRW2uoX+amBoKNAjNcYaY6Q24sZYDmwEWEZzJuG0eNAk8mZXpzDkdHjpEP+e3iXdiP5QY84kpBHLWBpsdub9dlr8d4eFw93FXMAbO4OFXK3N1lxhU3hx4iiV8gxX/+xBI7JEr3zdooLDGR+7xqHYEFvM0hkepx09DpscgLdAcN0/Fuqs7wrs89rb74JSRrLp3LuIRe+zLbeqFFxwrJNpXJWD+ogYsoRG7TDCSWA4aCbdT3vMlR6wmDchsVFsNAIgNz5GYZ0F+ToNROQx52olm9vg7wkJqlh5XpatvxcU9rJ1ss9lPtGO0JVP1gjHatkCqAosNVQZ8ex8BFcN5mGQfdxtBhNMuP2w3r6ti94KkIaatzCWD1RXNphvG6ZzZVTkm+LK03V8MVbTW5q7omS0ChPepYSy1pqgHgf3ePPzq+LQgUkov3cmuCFY+nv0+RtlmDLIE0QjqbbuR8vXvULTSK/UcTaSF5afuX4D6zqu8yJiCwseNwgh38XGYTBeDQT+fuM/FdSEE4JhH75b0S2BtZ2N4LDlqb7Fww5suaf1ujXCcEV+FDq72uEs8fa63SsjSu7WO+yns4iMhiCmdi3KQuZjv4gbCPpLlBfuHpI1s7HGlLmky6jTdtyh78CYZUuMOW7hmIvmaJLS6p5pn44W01WFJ1lIcw4vo1cgHgUWXzdevhvufwIPVFH0HqO1JREUYLucYOaDjXn+Gu4mpUUY/vCZK+jtRVpZM8cPCKdzqJVGtrWmfNAbkB7hnnLE1xVGr5S07wRqRhuWMatAXiV6LjGO334HfRAyCf7ECSbe4AfTDm4+b40sgi23eIOODX5C/D/vuEqS/pMJihP48Xpo9VHAICXUj/Y5kPzfs6aeYgykjUlO1i0mIMqOs+FdbhafG9K6Sds28giOKOHXBM9/LKGSmJXdl+aFLaJhjpMPdKW4j32Q9hMlTM+JS0owXeH8BZyXilWEkKOBdVWN5fQGd+cwgkbGtKdSXu9Rkhy0onRAJjhbPFUNOiK1xb2WafpPedR9wSD9vhrjAgSUVWQ3G5dQP9HN4anqD5XSDOILH6dSqMIdtXLZeQkefn/tZFfwZoBKZHDEArBxERxR2HGbIxvbM3lCosmEIu+7a+y9yuF1VgVWCA6sB8gL7CYcimOeY4GrmCoQzhYiDQMy7iuY3uVtXEMnqlXzVdCemCZtq5VqX1+rcMMjYe8+mIEziXSKVgc6PVGwojEGa/B1JaRUnrjubutR3/G/lbZ+WLeeBI15EBF1lTNVtEQif75bdkgKLDCIn7fS7qvYZRqKBUKZAczX+Qjt8AzHarDsntQjSv4liCLvaS1pm5vzMJhr1kLb/7bZ8JolVctKjLU5Y19McwIchDL4mT4MQiU3w+3uWwxpIR3B7jh6+gP0TBQxdtrw/R9iwn3w7Jqjk992Usfw+u1aYuWV5WeiV/nG+j+BZihb/4jqkJc2KbEOO/WK/RBizrrGlUJ/TCSGqGqJu4ER8iFA720XcbAXSbnNRWlfC5c662J2mUBecMzny/2c8dv8y6KJ4WC8J1sfsKjPHLsh+1nMzvM+/qnNWUbylzpGY1vF8gUv+ZEWxaKWPdmrv1yumFyr+u3+GJkhLsf3B3jaZ+Sg0kbp4p5m9AW9+6Ncy4z4elWiDEIfSanLgTZs5F10ey4SiF+wQRSrQbiDI5rYguJsbXvOgJbGTWcaz8mn1/a51Gg+l8nVDIrkex+pt3iFz2+Wj1IoTUqyo+L/TM83vq60M55seavUSdmemfqY6O3zf00b9PSXkAA6aFbjHIGPsSm7Nr0yUwmdIEwdOlK4/QsBJf+er3N7rcuXuAi/3AOUHqN+r4K3kzHNt47Ay+8pv5Wf+BB6uaZgAtYWiQtb400fMjzg1sRHhlCgLN/DEnyu8QMZ0F07L47it0AskwhCm+4jV7w8Z/mEjpSZIwYY255FD1al2725szfJnpmLyB8OBw6opVt07G2JRksp5OYuxiZ/Wo88Gr9s/80gU6aTj/4yeiebiCpxMDSlJG96KxzMmOBDUik9LBBbW//PXDyKCJjlxdGQuWnoG5cc2A1eU8GhsdcHPCJkKlEI5izet/1TODwiNGajASHblXer2N6js0sAzb9KduWRGYDQANEodwAIQpCvKQ85NHdz53QPwP+6KRel9i4rEyr9B08vi4KdwmaiM3kEFveHJii8RoX9eddfJq5USawH83OyfRWDEurNDs+bA5C3B7oRbniFrayssrJuxWvs9n3yH3QTquS5h1BwkHQGFk5kPWKJ/oCBhUsk90c3Jyj1LWB+NL8CsMBwI5FQ1Z3Z+S8dMRbN4QJE4LQTfOfEPNoKn34eQAqv52RFxQGnP7iJuXTZf3ca7hs+a9skwSLQ5ccpxT8RGtx/eTGLiv/oxQAzIL9O05qfejY0c1SAvuH/B0sR279VEo5Bnln44A7YyTiR/IZUFm5oawBfp/aR72OXmQrYk7VrWIvYd9c+wOjwH2PSVtGuVlOgnxIbB4CFUZJZRSQKuWGutUQ5M3gxyIqHw==');
CREATE TABLE factories (
    name TEXT PRIMARY KEY,
    definitions_id TEXT NOT NULL REFERENCES definitions (id)
);
INSERT INTO "factories" VALUES('default','f5a0ac4c-ee84-4269-99f3-33e368c90612');
CREATE TABLE key_check (
    id BIGINT PRIMARY KEY,
    sealed TEXT NOT NULL
);
CREATE TABLE leader (
    -- As the key, so that a writer's FOR KEY SHARE holds up a takeover and not a renewal.
    term BIGINT PRIMARY KEY,
    replica TEXT NOT NULL,
    address TEXT NOT NULL,
    -- By the database's clock; 0 while nobody leads.
    expires_at BIGINT NOT NULL
);
INSERT INTO "leader" VALUES(0,'','',0);
CREATE TABLE outlines (
    run_id TEXT PRIMARY KEY REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    record TEXT NOT NULL
);
INSERT INTO "outlines" VALUES('c761173c-4ec4-4e66-b352-7f45629bb974','[{"name":"Denied","type":"Lookup","depends_on":[],"container":"","branch":"","inactive":false}]');
INSERT INTO "outlines" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c','[{"name":"Login","type":"WebActivity","depends_on":[],"container":"","branch":"","inactive":false},{"name":"Call","type":"ExecutePipeline","depends_on":[{"activity":"Login","conditions":["Succeeded"]}],"container":"","branch":"","inactive":false},{"name":"Copy","type":"Copy","depends_on":[{"activity":"Call","conditions":["Completed"]}],"container":"","branch":"","inactive":false},{"name":"After","type":"WebActivity","depends_on":[{"activity":"Copy","conditions":["Succeeded"]}],"container":"","branch":"","inactive":false}]');
INSERT INTO "outlines" VALUES('17705680-e3a4-419a-8efd-8ca99963193a','[{"name":"Denied","type":"Lookup","depends_on":[],"container":"","branch":"","inactive":false}]');
CREATE TABLE pages (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    -- The same for every attempt of an activity, since a retry goes on from the same plan.
    instance TEXT NOT NULL,
    id TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (run_id, instance, id)
);
CREATE TABLE pipeline_runs (
    id TEXT PRIMARY KEY,
    factory TEXT NOT NULL,
    -- In lower case.
    pipeline TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    -- A server's run has its definitions here. One of `gristmill run` has an owner instead.
    definitions_id TEXT REFERENCES definitions (id),
    owner TEXT,
    record TEXT NOT NULL,
    sealed TEXT
, updated_at BIGINT, group_id TEXT NOT NULL DEFAULT '', trigger_name TEXT NOT NULL DEFAULT '', trigger_run TEXT NOT NULL DEFAULT '', is_latest TEXT NOT NULL DEFAULT 'true');
INSERT INTO "pipeline_runs" VALUES('c761173c-4ec4-4e66-b352-7f45629bb974','default','child','Failed',1798710931676902,1798710931803381,NULL,'state.db.run-F7UEQk','{"id":"c761173c-4ec4-4e66-b352-7f45629bb974","group_id":"c761173c-4ec4-4e66-b352-7f45629bb974","factory":"default","pipeline":"Child","definitions":null,"parameters":{"apiKey":"**********","word":"**********"},"options":{"table_schema_from_first_row":false,"lookup_row_limit":0},"invoked_by":{"name":"Manual","id":"e0131447e87f49758c49d73e48fd6503","invoked_by_type":"Manual","pipeline_name":"","pipeline_run_id":""},"status":"Failed","message":"Operation on target Denied failed: ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session **********","started":"2026-12-31T09:55:31.676902455Z","ended":"2026-12-31T09:55:31.803381376Z","updated":"2026-12-31T09:55:31.803381376Z","superseded":false,"callers":[],"call":0,"secure_parameters":[],"error_code":"2100","variables":{},"returned":{}}',NULL,1798710931803381,'c761173c-4ec4-4e66-b352-7f45629bb974','','','true');
INSERT INTO "pipeline_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c','default','main','InProgress',1798710932425243,NULL,'f5a0ac4c-ee84-4269-99f3-33e368c90612',NULL,'{"id":"15574b4c-b52b-4b99-8994-a87ebba5834c","group_id":"15574b4c-b52b-4b99-8994-a87ebba5834c","factory":"default","pipeline":"Main","definitions":"f5a0ac4c-ee84-4269-99f3-33e368c90612","parameters":{"password":"**********"},"options":{"table_schema_from_first_row":false,"lookup_row_limit":0},"invoked_by":{"name":"Manual","id":"6e87bd69c1f84ac0b5508db11cfbef52","invoked_by_type":"Manual","pipeline_name":"","pipeline_run_id":""},"status":"InProgress","message":"","started":"2026-12-31T09:55:32.425243981Z","ended":null,"updated":"2026-12-31T09:55:34.366469082Z","superseded":false,"callers":[],"call":0,"secure_parameters":[],"error_code":"","variables":null,"returned":null}','FAqeav18TRFBl8n7u2AFQMjOGB5y7HzfktmiXHTPnS9YL2H2xq9e2JH6xzpXHHfOSQMXfbtejGPZqa+t',1798710934366469,'15574b4c-b52b-4b99-8994-a87ebba5834c','','','true');
INSERT INTO "pipeline_runs" VALUES('17705680-e3a4-419a-8efd-8ca99963193a','default','child','Failed',1798710932656982,1798710932676163,'f5a0ac4c-ee84-4269-99f3-33e368c90612',NULL,'{"id":"17705680-e3a4-419a-8efd-8ca99963193a","group_id":"17705680-e3a4-419a-8efd-8ca99963193a","factory":"default","pipeline":"Child","definitions":"f5a0ac4c-ee84-4269-99f3-33e368c90612","parameters":{"apiKey":"**********","word":"**********"},"options":{"table_schema_from_first_row":false,"lookup_row_limit":0},"invoked_by":{"name":"Call","id":"9e2f7ca0-dfd3-499d-9ec6-47470e772e7d","invoked_by_type":"PipelineActivity","pipeline_name":"Main","pipeline_run_id":"15574b4c-b52b-4b99-8994-a87ebba5834c"},"status":"Failed","message":"Operation on target Denied failed: ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session **********","started":"2026-12-31T09:55:32.656982913Z","ended":"2026-12-31T09:55:32.676163361Z","updated":"2026-12-31T09:55:32.676163361Z","superseded":false,"callers":[{"run_id":"15574b4c-b52b-4b99-8994-a87ebba5834c","pipeline":"Main"}],"call":1,"secure_parameters":[],"error_code":"2100","variables":{},"returned":{}}','R49yl/hSfdhNB01JWdiwiC0SDRsyvDS+ljXD+44NxfFA/JCOmeTXakZ5LBRYXmkQwFrv9h6aETqKv+C8CcEopptPpckUbxA3pg7ihN5Huw==',1798710932676163,'17705680-e3a4-419a-8efd-8ca99963193a','','','true');
CREATE TABLE tasks (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    activity BIGINT NOT NULL,
    position BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (run_id, activity, position)
);
INSERT INTO "tasks" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',2,0,'Dp7espqCE8WW+vlg/auKzsY/4bWMUy+mfEbjYBs4TsY7Lc4THQ+T+YstW0dwVBdtwjnI90tw2EPWjkcTLaple+fyARgLQWP1i4zUte0P4ySgd+ZHmhY2hvxGJXP7RFIlH+gEQV2F0xPAVp7oXiBtOHIkfTbey/a1A9uW43Lmd10s/KIv8OIzAyKrdIR9eYjWQdSo8NtbCEXmUQBH7jpFw490LhElvfaz6mVyfTNRrYsL/nwNv+sUpKMCTgJiI8NF8ZZP3b6tgJVy0buKzV7H7cYN7Nbf0QC5Gq5pO/zYJjkuabn0COj13pFQswX1AUfbYV3A6pYspCnnkx9r5SqLlzMf5xr4R33J2cpBnstuOlumeKzcCLYclvfAt8VG3HjlrfYHEiUhmkBpU9JtiZI8DBFUh0jlvZxz5q1EkIe6luBah7nl0J7+aXNIXQzxWYPczo0uKZr87CEzIPCCCsEOahK68kHuVOLXFh7L5Mbf/yH1S6qSdYsE/c3M4QjUv/aMLI7oRi0gybTDICvclNSKfk+2V73ny8C2TBszvUB+irHhqniB8j+I8LT91A==');
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
CREATE TABLE triggers (
    factory TEXT NOT NULL,
    -- In lower case.
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (factory, name)
);
CREATE TABLE upgrades (
    name TEXT PRIMARY KEY
);
CREATE INDEX pipeline_runs_by_start ON pipeline_runs (started_at, id);
CREATE INDEX pipeline_runs_by_end ON pipeline_runs (ended_at);
CREATE INDEX pipeline_runs_by_definitions ON pipeline_runs (definitions_id);
CREATE INDEX audit_by_time ON audit (made_at, id);
CREATE INDEX pipeline_runs_by_factory ON pipeline_runs (factory, started_at, id);
CREATE INDEX pipeline_runs_by_pipeline ON pipeline_runs (factory, pipeline, started_at, id);
CREATE INDEX pipeline_runs_by_status ON pipeline_runs (factory, status, started_at, id);
CREATE INDEX pipeline_runs_by_update ON pipeline_runs (updated_at);
CREATE INDEX pipeline_runs_by_group ON pipeline_runs (group_id, started_at, id);
COMMIT;
